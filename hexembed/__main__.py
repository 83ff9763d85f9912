"""``python -m hexembed``."""

from hexembed.cli import main

if __name__ == "__main__":
    main(prog_name="hexembed")
