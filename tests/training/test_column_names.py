from riskplane.models.specification import TrainingSpec
from riskplane.models.training import train
from tests.support.loans import as_csv, loan_rows, table_of


def model_of(name):
    rows = [
        {name(key): value for key, value in (row | extra(number)).items()}
        for number, row in enumerate(loan_rows())
    ]
    spec = TrainingSpec(
        target=name("outcome"),
        bad_label="bad",
        algorithms=["logistic"],
        exclude=[name("band")],
        protected=[name("sex"), name("born")],
        kinds={name("arrears"): "category"},
        weight_column=name("weight"),
        group_column=name("loan_id"),
        date_column=name("opened"),
    )
    [fitted], _ = train(table_of(as_csv(rows)), spec)
    assert fitted.model.schema.names[0] == name("income")
    assert list(fitted.validation_set.groups) == [name("sex"), name("born")]
    return fitted.report.metrics


def extra(number):
    return {"weight": 1 + number % 2, "opened": f"2024-{1 + number % 12:02}-15", "born": number}


def test_names_that_look_like_patterns_train_the_same_model_in_every_role():
    assert model_of(lambda name: f"^{name}_$") == model_of(lambda name: name)
