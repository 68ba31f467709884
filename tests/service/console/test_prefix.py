from playwright.sync_api import expect


def test_the_api_docs_work_under_a_path_prefix(browser, api):
    """The browser's requests pass through a proxy that strips the prefix, and knows nothing outside it."""
    prefix, strays = f"{api.url}/tools/nearspan/", []

    def proxy(route):
        if route.request.url.startswith(prefix):
            route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, f"{api.url}/")))
        else:
            strays.append(route.request.url)
            route.abort()

    with browser.new_context() as context:
        context.route("**/*", proxy)
        page = context.new_page()
        page.goto(f"{prefix}docs")
        page.get_by_text("/healthz").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".request-url pre")).to_have_text(f"{prefix}healthz")
        expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
    assert strays == []
