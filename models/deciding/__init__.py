"""From columns of applicants to columns of decisions. Every way of scoring goes through here."""
