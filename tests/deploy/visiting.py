import requests


def visitor(certificate=True):
    """Keeps cookies as a browser does, and trusts this certificate."""
    session = requests.Session()
    session.trust_env, session.verify = False, certificate
    return session


def sign_in(session, url, hub):
    session.get(f"{url}/login")
    form = {
        "username": hub.email,
        "password": hub.password,
        "csrfmiddlewaretoken": session.cookies["csrftoken"],
    }
    return session.post(f"{url}/login", form, headers={"Origin": url})
