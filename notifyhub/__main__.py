"""Lets `python -m notifyhub` run the command."""

from notifyhub.cli import main

if __name__ == "__main__":
    main()
