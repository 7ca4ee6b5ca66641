"""How Sphinx builds the manual. Its source folder is the repository's root: see `make docs`."""

from importlib import metadata

project = "Riskplane"
release = metadata.version("riskplane")

extensions = ["myst_parser", "sphinx_external_toc"]
external_toc_path = "docs/contents.yml"
include_patterns = ["*.md", "docs/**.md", "app/demo/NOTICE.md"]
# Sphinx would otherwise walk the virtual environments and its own output.
exclude_patterns = [".*", "build"]

# Headings get the anchors that GitHub gives them, so a link holds in both places.
myst_heading_anchors = 4
# Options such as --demo must keep their two hyphens.
smartquotes = False
highlight_language = "none"

html_theme = "furo"
html_title = f"Riskplane {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
# A result's summary is fetched, which a browser refuses for a site that was opened from disk.
html_show_search_summary = False
