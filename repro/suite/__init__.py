"""Cases: reading their manifests, choosing among them, running them and judging them."""
