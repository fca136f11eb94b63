"""``python -m mmfair`` is the same as ``mmfair``."""

from mmfair.cli import main

if __name__ == "__main__":
    main(prog_name="mmfair")
