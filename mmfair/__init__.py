"""Individual fairness by convex optimisation: similar people should get similar scores.

The public interface is the names in ``__all__``, with `mmfair.datasets` and `mmfair.report`.
"""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, with the libraries that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
