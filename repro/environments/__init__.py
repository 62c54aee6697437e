"""A Python and pinned packages for each TensorFlow release, made on demand and cached."""

from repro.environments.cache import get_cache_directory
from repro.environments.cuda import require_compatible
from repro.environments.providing import create_recipe, provide_environment
from repro.environments.recipe import Environment, Recipe
from repro.environments.releases import resolve_version
from repro.environments.staleness import Staleness, find_staleness
from repro.environments.versions import CURRENT, get_cuda_versions

__all__ = [
    "CURRENT",
    "Environment",
    "Recipe",
    "Staleness",
    "create_recipe",
    "find_staleness",
    "get_cache_directory",
    "get_cuda_versions",
    "provide_environment",
    "require_compatible",
    "resolve_version",
]
