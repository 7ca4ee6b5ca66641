"""A small part of SQL, checked and compiled into arithmetic on columns. It is never run as text."""
