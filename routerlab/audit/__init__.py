"""Judging live traffic: from the endpoint's records to whether routing paid."""
