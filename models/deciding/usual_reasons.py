"""A starting list of reasons, on the subjects that lenders' notices usually cover."""

from riskplane.models.policy import Wording

_SENTENCES = {
    "INCOMPLETE": "The application lacks information that we need",
    "UNVERIFIED": "We could not verify some information in the application",
    "INCOME-PROOF": "We could not verify your income",
    "JOB-PROOF": "We could not verify your employment",
    "HOME-PROOF": "We could not verify your address",
    "REFERENCES": "Too few credit references, or none that we could confirm",
    "JOB-LENGTH": "Too little time in your present work",
    "JOB-KIND": "Your work is temporary or irregular",
    "HOME-LENGTH": "Too little time at your present address",
    "HOME-KIND": "Your housing is temporary",
    "INCOME": "Income is too low for the amount requested",
    "OBLIGATIONS": "Existing debts are too high for your income",
    "NO-FILE": "The credit bureau has no file on you",
    "NO-SCORE": "The credit bureau could not give a score",
    "LOW-SCORE": "Your credit bureau score is too low",
    "THIN-FILE": "Too few credit accounts on file",
    "SHORT-FILE": "Your credit history is too short",
    "ARREARS": "Payments on credit accounts are or have been late",
    "COLLECTIONS": "A debt has gone to collection or to court",
    "REPOSSESSION": "Property has been repossessed or foreclosed on",
    "BANKRUPTCY": "A bankruptcy is on record",
    "BALANCES": "Balances are too high against credit limits",
    "INQUIRIES": "Too many recent applications for credit",
    "NEW-ACCOUNTS": "Too many accounts were opened recently",
    "COLLATERAL": "The collateral's value or kind does not support the loan",
}
USUAL_REASONS = tuple(Wording(code=code, text=text) for code, text in _SENTENCES.items())
