"""A file as someone saved it, in; a typed table or applicants to score, out.

Reading has two halves. `raw` finds the table in the file and keeps each cell as text, whatever
the format. Then each column is read as a whole: by what it holds (`table`) or by what a model
expects of it (`applicants`).
"""

from riskplane.app.ingest.applicants import ApplicantFile, Chunk, open_applicants
from riskplane.app.ingest.outcomes import read_outcomes
from riskplane.app.ingest.output import write_csv
from riskplane.app.ingest.profile import Profile
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.table import Imported, read_table

__all__ = [
    "ApplicantFile",
    "Chunk",
    "Imported",
    "Profile",
    "ReadOptions",
    "open_applicants",
    "read_outcomes",
    "read_table",
    "write_csv",
]
