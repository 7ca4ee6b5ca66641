"""Read files as people save them.

`formats` turns any format into batches of text cells, and `text_table` holds them. Each column is
then read as a whole: by what it holds (`upload`) or by what a model expects of it (`applicants`).
"""
