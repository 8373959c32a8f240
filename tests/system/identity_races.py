"""Runs inside an installation. Each race returns how its contestants fared, sorted."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connection
from django.utils import timezone

from portal.accounts import passwords, second_factor, tokens, users
from portal.accounts.models import SecondFactor, Token
from portal.refusals import Refusal
from portal.tenants import people
from portal.tenants.access import actor_for, admins_since
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import VISITOR, sign_on

ROUNDS = 10


def race(*calls):
    start = threading.Barrier(len(calls))

    def run(call):
        connection.ensure_connection()
        start.wait(60)
        try:
            call()
        except Refusal as refusal:
            return refusal.code
        finally:
            connection.close()
        return "done"

    with ThreadPoolExecutor(len(calls)) as pool:
        return sorted(pool.map(run, calls))


def _two_admins(act, *, on_each_other):
    results = []
    for _ in range(ROUNDS):
        one = actor_for(admins_since(timezone.now()).get())  # Fails unless exactly one is left.
        two = actor_for(users.add_user(SYSTEM, uuid.uuid4().hex, ["platform-admin"]))
        targets = (two, one) if on_each_other else (one, two)
        results.append(race(partial(act, one, targets[0].name), partial(act, two, targets[1].name)))
    return results


def _tokens_left_by_deactivation():
    for number in range(ROUNDS):
        actor = actor_for(users.add_user(SYSTEM, f"leaver-{number}"))
        race(
            partial(tokens.create_token, actor, actor.name),
            partial(people.deactivate, SYSTEM, actor.name),
        )
    return Token.objects.current().count()


def run_all():
    user = users.add_user(SYSTEM, "admin", ["platform-admin"])
    factor = SecondFactor.objects.create(
        user=user, ciphertext=second_factor.new_secret(), last_step=0
    )
    code = second_factor.generator(factor.ciphertext).generate(timezone.now().timestamp()).decode()
    demote = partial(users.set_roles, roles=[])
    return {
        "one code": race(*[partial(second_factor.use_code, user, code)] * 4),
        "demote each other": _two_admins(demote, on_each_other=True),
        "deactivate each other": _two_admins(people.deactivate, on_each_other=True),
        "both step down": _two_admins(demote, on_each_other=False),
        "first sign-on": race(*[partial(sign_on, "maya", "ops")] * 4),
        "guesses": race(*[partial(passwords.check_password, VISITOR, "admin", "wrong")] * 16),
        "tokens left": _tokens_left_by_deactivation(),
    }
