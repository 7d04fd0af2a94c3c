class Refusal(Exception):
    """A clip, argument, file or machine that vsbin cannot work with. The message is one line and names the cause."""
