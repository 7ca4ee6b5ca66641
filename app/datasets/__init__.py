"""Uploaded tables, kept in the database so that hosts need share no disk."""
