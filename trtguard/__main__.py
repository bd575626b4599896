"""`python -m trtguard` is the same as `trtguard`."""

from trtguard.cli import main

if __name__ == "__main__":
    main()
