"""OpenID Connect. allauth speaks the protocol, and `engine.accounts.identities` decides who gets in.

It is imported only where the `oidc` extra is installed and set up.
"""

import logging
from collections.abc import Callable
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from schedapp.engine.accounts.identities import user_for_identity
from schedapp.models.clock import current_time
from schedapp.web.links import absolute_url
from schedapp.web.sessions import next_page, notice, start_session

log = logging.getLogger(__name__)


class _Protocol(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_callback_url(self, request: HttpRequest, app: object) -> str:
        return absolute_url(request, reverse("schedapp:oidc-callback"))


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Takes over once the provider has answered, so allauth never signs anybody up or in by itself."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        options, data = settings.SCHEDAPP_OIDC or {}, sociallogin.account.extra_data
        token, profile = data.get("id_token") or {}, data.get("userinfo") or {}
        if not token.get("sub") or profile.get("sub", token["sub"]) != token["sub"]:
            self.on_authentication_error(request, None, exception="the ID token is missing, or is somebody else's")
        email = _verified_email(profile, token, options["trust_email"])
        groups = _groups(profile, token, options["groups_claim"])
        try:
            user = user_for_identity(
                options["issuer"], str(token["sub"]), email, groups, options["default_role"], current_time()
            )
        except PermissionDenied as error:
            raise ImmediateHttpResponse(notice(request, "No access", str(error), 403)) from None
        raise ImmediateHttpResponse(start_session(request, user, "OpenID Connect", sociallogin.state.get("next", "")))

    def on_authentication_error(self, request: HttpRequest, provider: object, **details: Any) -> NoReturn:
        raise ImmediateHttpResponse(_failed(request, details.get("exception") or "it was cancelled, or took too long"))


def _verified_email(profile: dict[str, Any], token: dict[str, Any], is_trusted: bool) -> str:
    """Either set of claims can give the address, and either can vouch for it, unless it names another."""
    email = str(profile.get("email") or token.get("email") or "")
    for claims in (profile, token):
        if "email_verified" in claims and str(claims.get("email") or email).lower() == email.lower():
            return email if str(claims["email_verified"]).lower() == "true" else ""
    return email if is_trusted else ""


def _groups(profile: dict[str, Any], token: dict[str, Any], claim: str) -> set[str]:
    """Providers leave the claim out for somebody in no group, and some send a single group without a list."""
    found = (claims.get(claim) or [] for claims in (profile, token))
    return {str(group) for groups in found for group in (groups if isinstance(groups, list) else [groups])}


def begin(request: HttpRequest) -> HttpResponse:
    def redirect(protocol: _Protocol) -> Any:
        provider = protocol.get_provider()
        provider.oauth2_adapter_class = _Protocol
        return provider.redirect(request, process="login", next_url=next_page(request))

    return _call_provider(request, redirect)


def complete(request: HttpRequest) -> HttpResponse:
    return _call_provider(request, lambda protocol: OAuth2CallbackView.adapter_view(protocol)(request))


def _call_provider(request: HttpRequest, step: Callable[[_Protocol], HttpResponse]) -> HttpResponse:
    try:
        return step(_Protocol(request, "oidc"))
    except (OSError, KeyError) as error:  # The provider is away, or its description lacks something.
        return _failed(request, error)


def _failed(request: HttpRequest, cause: object) -> HttpResponse:
    log.warning("A sign-in through OpenID Connect failed: %s", cause)
    message = "The provider did not confirm who you are. Try again; if it keeps failing, the server's log says why."
    return notice(request, "Could not sign you in", message, 400)
