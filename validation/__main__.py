"""``python -m validation``."""

from validation.command import make_command, read_own_format

if __name__ == "__main__":
    make_command(read_own_format)(prog_name="python -m validation")
