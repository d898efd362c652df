use super::*;
use crate::docs::site::Site;

fn fetch(url: &str) -> Step {
    call("fetch_url", json!({ "url": url }))
}

fn allow(sandbox: &Sandbox, host: &str) {
    sandbox.ibeam(&["permissions", "allow", "fetch", host]).succeeded();
}

#[test]
fn yes_alone_does_not_reach_this_machine_even_by_a_redirect() {
    let (sandbox, site, other) = (sandbox(), Site::start(), Site::start());
    site.redirect("/away", &other.url("/c").replace("127.0.0.1", "localhost"));
    other.file("/c", "text/plain", "arrived");
    let spellings = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"];
    let steps = spellings.map(|host| fetch(&other.url("/c").replace("127.0.0.1", host)));
    let refused = results(&run(&sandbox, "go", steps.into()).0);
    assert_eq!(refused.len(), spellings.len());
    refused.iter().for_each(|result| assert_has(result, "needs a person's approval"));

    let redirected = || results(&run(&sandbox, "go", vec![fetch(&site.url("/away"))]).0).remove(0);
    allow(&sandbox, "127.0.0.1");
    assert_has(&redirected(), "localhost was refused: it needs a person's approval");
    assert_eq!((site.take_log().len(), other.take_log().len()), (1, 0));
    allow(&sandbox, "localhost");
    assert_has(&redirected(), "arrived");
}

#[test]
fn a_url_becomes_text_or_a_clear_refusal() {
    let (sandbox, site) = (sandbox(), Site::start());
    allow(&sandbox, "127.0.0.1");
    let key = concat!("ghp_", "R8mK2vQ9xL4nB7cT1wY6zP3dF5hJ0sA2eG9u");
    let html = "<nav>Menu</nav><main><h1>Caf\u{e9}</h1><script>x</script><p>See <a href='next#a'>more</a>.</p></main>";
    site.file("/docs/page", "text/html", html);
    site.file("/data", "application/vnd.api+json", format!("{{\"a\": \"\x1b{key}\"}}"));
    site.file("/picture", "image/png", "x");
    site.file("/program", "application/octet-stream", "\x7fELF\0");
    site.file("/huge", "text/plain", vec![b'x'; 9 << 20]);
    site.redirect("/loop", "/loop");
    site.redirect("/out", "file:///etc/hostname");
    let page = format!("# Café\n\nSee more.\n\nLinks:\n- more: {}\n", site.url("/docs/next"));
    let cases = [
        (site.url("/docs/page#top"), page.as_str()),
        (site.url("/data"), "{\"a\": \"<secret:"),
        (site.url("/picture"), "it is not text"),
        (site.url("/program"), "it is not text"),
        (site.url("/huge"), "over 8 MiB"),
        (site.url("/absent"), "404"),
        (site.url("/loop"), "redirects more than"),
        (site.url("/out"), "only http and https"),
        (site.url("/data").replace("//", "//ann:pw@"), "user name or password"),
        ("docs/page".to_owned(), "not a URL"),
    ];
    let results =
        results(&run(&sandbox, "go", cases.iter().map(|(url, _)| fetch(url)).collect()).0);
    assert_eq!(results.len(), cases.len());
    results.iter().zip(&cases).for_each(|(result, (_, wanted))| assert_has(result, wanted));
}

#[test]
fn nothing_is_fetched_without_leave_and_a_redirect_elsewhere_asks_again() {
    let (sandbox, site, other) = (sandbox(), Site::start(), Site::start());
    site.redirect("/a", "/b");
    site.redirect("/b", &other.url("/c").replace("127.0.0.1", "localhost"));
    other.file("/c", "text/plain", "arrived");
    let check = |ask: &dyn Fn(&[&str]), requests, wanted| {
        let model = script(&sandbox, vec![fetch(&site.url("/a"))]);
        ask(&["ask", "what?"]);
        assert_has(&tool_messages(&model, 1)[0], wanted);
        assert_eq!((site.take_log().len(), other.take_log().len()), requests);
    };
    check(&|it| drop(sandbox.answering(it, "y\ny\n")), (0, 0), "needs a person's approval");
    allow(&sandbox, "127.0.0.1");
    let question = "Follow a redirect to localhost, which is on this machine or its network?";
    let answer = |it: &[&str], answer| assert_has(&at_terminal(&sandbox, it, answer), question);
    check(&|it| answer(it, "n"), (2, 0), "refused fetching from localhost");
    check(&|it| answer(it, "y"), (2, 1), "arrived");
    sandbox.ibeam(&["permissions", "deny", "fetch", "localhost"]).succeeded();
    assert_has(
        &results(&run(&sandbox, "go", vec![fetch(&site.url("/a"))]).0)[0],
        "the user's rule",
    );
    assert!(other.take_log().is_empty());
}

#[test]
fn later_pages_come_from_the_same_download() {
    let (sandbox, site) = (sandbox(), Site::start());
    allow(&sandbox, "127.0.0.1");
    site.file("/long", "text/plain", format!("{}The end", "A line of text.\n".repeat(1500)));
    let second = call("fetch_url", json!({ "url": site.url("/long"), "page": 2 }));
    let results = results(&run(&sandbox, "go", vec![fetch(&site.url("/long")), second]).0);
    assert_has(&results[0], "[Page 1 of 2.");
    assert!(results[1].ends_with("The end\n[Page 2 of 2.]"));
    assert_eq!(site.take_log().len(), 1);
}
