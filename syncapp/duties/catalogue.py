from portal.catalogue.listings import LIST_JOB
from portal.catalogue.refreshing import REFRESH_JOB, refresh_next
from syncapp.backends.listing import all_listings, visit
from syncapp.jobs.duty import Duty

DUTIES = [
    Duty(LIST_JOB, visit, lambda: [listing.catalogue.id for listing in all_listings()], at_once=4),
    Duty(REFRESH_JOB, refresh_next),
]
