import polars as pl

from riskplane.app.datasets.store import load_table, store_dataset
from tests.ingest.saved import parquet, read


def test_a_stored_data_set_keeps_each_columns_doubts_and_no_nul(engine):
    ratios = [*map(str, range(29)), "#REF!"]
    frame = pl.DataFrame({"ratio": ratios, "re\0gion": ["north", "so\0uth"] * 15})
    dataset = store_dataset(engine, read(parquet(frame)), "loans", "analyst")
    with engine.connect() as connection:
        table = load_table(connection, dataset.id, only=["re gion"])
    assert table.frame.to_dict(as_series=False) == {"re gion": ["north", "so uth"] * 15}
    assert table.notes["ratio"].unread == {"#REF!": 1}
    assert table.notes["ratio"].warnings == dataset.warnings
