"""How a job and a model look in a notebook."""

import jinja2
import polars as pl

_TEMPLATE = """
<h4>{{ title }}</h4>
<table>
<tr>{% for name in table.columns %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in table.iter_rows() %}
<tr>{% for cell in row %}
{% if cell is float %}<td>{{ cell | round(digits) }}</td>
{% else %}<td style="text-align: left">{{ "" if cell is none else cell }}</td>{% endif %}
{% endfor %}</tr>
{% endfor %}
</table>
{% for note in notes %}<p>{{ note }}</p>{% endfor %}
"""


def as_html(title: str, table: pl.DataFrame, notes: list[str], digits: int) -> str:
    """Every row, where a frame's own display would leave out the middle."""
    template = jinja2.Template(_TEMPLATE, autoescape=True, trim_blocks=True)
    return template.render(title=title, table=table, notes=notes, digits=digits)
