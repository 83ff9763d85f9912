"""The rules that training rows bear out."""
