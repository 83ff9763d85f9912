"""Whether rules can be met, and which of them are to blame if not."""
