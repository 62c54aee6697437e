"""An environment, for a test that need not keep hold of it."""

from repro.environments import provide_environment


def built(recipe, **options):
    with provide_environment(recipe, **options) as environment:
        return environment


def packages(recipe):
    return built(recipe).packages
