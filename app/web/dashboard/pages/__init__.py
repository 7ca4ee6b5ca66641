"""One file a page, with the forms that it sends."""
