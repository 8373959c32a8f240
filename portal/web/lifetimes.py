"""How a session begins, and when it is over."""

from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.sessions.backends.base import UpdateError
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from portal.accounts.models import User
from portal.locks import Busy, without_waiting
from portal.web.requests import PageRequest

OIDC = "oidc"
# A visitor who is part of the way through signing in.
UNFINISHED = timedelta(minutes=10)
_ACTIVITY_PRECISION = 60


def begin(request: PageRequest, user: User, method: str, wanted: str) -> HttpResponse:
    request.session.flush()
    auth.login(request, user)
    # A time and not an age, which each later save of the session would renew.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))
    request.session.update({"method": method, "active_at": timezone.now().timestamp()})
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return redirect(wanted if is_ours else "web:overview")


def keep_briefly(request: PageRequest) -> None:
    if not request.user.is_authenticated:
        request.session.set_expiry(timezone.now() + UNFINISHED)


def stamp(user: User) -> list[str]:
    """Name a user between two steps. A new password or link, or a deactivation, voids it."""
    return [str(user.id), user.get_session_auth_hash(), user.current_link_salt]


def stamped_user(stamped: list[str] | None) -> User | None:
    user = User.objects.filter(id=stamped[0], is_active=True).first() if stamped else None
    return user if user and stamp(user) == stamped else None


def used_password(request: PageRequest) -> bool:
    return request.user.is_authenticated and request.session.get("method") != OIDC


def end_if_over(request: PageRequest) -> None:
    if not request.user.is_authenticated:
        return
    now = timezone.now().timestamp()
    idle = now - request.session.get("active_at", now)
    is_polling = request.htmx and request.method == "GET"
    is_barred = used_password(request) and not settings.LOCAL_SIGN_IN
    if idle > settings.SESSION_IDLE_SECONDS or is_barred:
        auth.logout(request)
        messages.info(request, "Your session has ended. Sign in again.")
    elif idle > _ACTIVITY_PRECISION and not is_polling:
        request.session["active_at"] = now
        # Saved here, or the middleware would wait for a writer. The next page will do too.
        with suppress(Busy, UpdateError), without_waiting():
            request.session.save()
        request.session.modified = False


def lacks_second_factor(request: PageRequest) -> bool:
    user = request.user
    is_bound = settings.REQUIRE_TOTP and used_password(request)
    return is_bound and isinstance(user, User) and not user.has_second_factor
