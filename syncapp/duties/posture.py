from syncapp.jobs.duty import Duty

DUTIES: list[Duty] = []
