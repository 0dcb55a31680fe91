"""``python -m pytpp``."""

from pytpp.cli import main

if __name__ == "__main__":
    main()
