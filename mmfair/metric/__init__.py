"""Learn a fairness metric from triplet answers, and measure with any metric."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, with the libraries that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
