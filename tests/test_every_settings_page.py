from django.contrib.admin import site

from tests.support.pages import SETTINGS, visitor


def test_every_settings_page_opens_for_its_own_people_alone(admin, member, stranger, operator):
    clients = [visitor(person) for person in (admin, member, stranger)]
    assert site.pages()
    for page in site.pages():
        for path in [page.path, *([f"{page.path}/new"] if page.add_label else [])]:
            statuses = [client.get(f"{SETTINGS}/{path}", follow=True).status_code for client in clients]
            assert statuses == [200 if page.workspace_field else 403, 403, 404], path
            if not page.workspace_field:
                assert visitor(operator).get(f"/settings/global/{path}").status_code == 200, path


def test_a_search_too_long_for_the_database_is_refused(admin):
    assert visitor(admin).get(f"{SETTINGS}/members", {"q": "a " * 1200}).status_code == 400
