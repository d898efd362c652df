//! Next edits that need no model.

use super::*;

/// In each case, the user makes the changes marked `«old→keys»`, and accepts whatever is proposed.
/// That must make exactly the changes marked `‹old→new›`, though there is no server.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let (mut sandbox, closed) = (sandbox(), ibeam_testkit::ClosedPort::new());
    sandbox.set("IBEAM_SERVER", closed.url());
    sandbox.set("IBEAM_TOKEN", "unused");
    let mut editor = Editor::start(&sandbox);
    let mut failures = Vec::new();
    for (path, case) in cases {
        for ending in ["\n", "\r\n"] {
            let case = case.replace('\n', ending);
            change(&mut editor, path, &choose(&case, |old, _| old));
            let wanted = typed(&choose(&case, |_, new| new));
            let accepted = (0..10).map_while(|_| accept(&mut editor, path)).count();
            if editor.text(path) != wanted || accepted == 10 {
                failures.push(format!("{case}\nbecame\n{}", editor.text(path)));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n=====\n"));
}

fn choose(case: &str, side: for<'a> fn(&'a str, &'a str) -> &'a str) -> String {
    let pieces = case.split(['‹', '›']).enumerate().map(|(index, piece)| match index % 2 {
        0 => piece,
        _ => piece.split_once('→').map(|(old, new)| side(old, new)).unwrap(),
    });
    pieces.collect()
}

/// The text once the user has pressed the keys.
fn typed(case: &str) -> String {
    let mut text = String::new();
    for (index, piece) in case.split(['«', '»']).enumerate() {
        let keys = if index % 2 == 0 { piece } else { piece.split_once('→').unwrap().1 };
        keys.chars().for_each(|key| if key == '⌫' { _ = text.pop() } else { text.push(key) });
    }
    text
}

#[test]
fn a_renamed_parameter_is_followed_through_its_own_scope() {
    check(&[
        (
            "a.py",
            "n = 0\ndef f(«n→totl⌫al», m=n):\n    # n\n    g(‹n→total›, n=‹n→total›, nn=x.n)\n    \
             ‹n→total› = ‹n→total› + 1\n    h = lambda n: n\n    k = lambda: [‹n→total› for _ in m]\n    \
             print([n for n in m], 'n', f'{‹n→total›}')\n\ndef other(n):\n    return n\n",
        ),
        (
            "a.ts",
            "function f(«n→k»: number) {\n  const o = { ‹n→n: k›, m: ‹n→k›, p: { n: 1 } };\n  \
             { let n = 2; use(n); }\n  return [o.n, o?.n, `${‹n→k›}`, n => n, () => ‹n→k›];\n}\nconst g = (n) => n;\n",
        ),
        (
            "a.rs",
            "fn f(«n→k»: u32) -> P {\n    println!(\"{‹n→k›} {{n}} n {}\", ‹n→k› + p.n);\n    \
             let p = P { ‹n→n: k› };\n    if let Some(n) = g(0..‹n→k›) { h(n) } else { h(‹n→k›) }\n    \
             let n = ‹n→k› + 1;\n    m::n(n, |n| n)\n}\n",
        ),
        (
            "a.go",
            "package a\nfunc f(«n→k», m int) int {\n\tif n := g(‹n→k›); n > 0 {\n\t\treturn n\n\t}\n\t\
             return T{n: ‹n→k›}.n\n}\nfunc h(n int) int { return n }\n",
        ),
        (
            "A.java",
            "class A {\n  int n;\n  A(int «n→k») { this.n = ‹n→k› + n(‹n→k›); }\n  int n(int m) { return n; }\n}\n",
        ),
        (
            "a.c",
            "int g(int n);\nint f(char *«n→k») {\n  p->n = *‹n→k›;\n  for (int n = 0; n < 2; n++) g(n);\n  return ‹n→k›[0];\n}\n",
        ),
        (
            "a.cpp",
            "int f(const T &«n→k») {\n  return ‹n→k›.n + a::n;\n}\nint g(int n) { return n; }\n",
        ),
        (
            "a.cs",
            "class A {\n  int F(int «n→k») { return G(n: ‹n→k›) + o.n; }\n  int H(int n) => n;\n}\n",
        ),
        (
            "a.rb",
            "def f(«n→k»)\n  g(n: ‹n→k›, m: o.n) { |n| n }\n  \"#{‹n→k›}\"\nend\ndef h(n)\n  n\nend\n",
        ),
        (
            "a.php",
            "<?php\nfunction f($«n→k») {\n  return $o->n + $‹n→k›;\n}\nfunction g($n) { return $n; }\n",
        ),
        (
            "a.lua",
            "function f(«n→k»)\n  return ‹n→k› + t.n .. 'n' -- n\nend\nfunction g(n)\n  return n\nend\n",
        ),
        ("a.py", "\u{feff}def f(«größe→😀⌫maß: int»):\n\treturn '😀' * ‹größe→maß›"),
        ("a.py", "f = lambda «n→k»: ‹n→k› + 1\ng = lambda n: n + 1\n"),
    ]);
}

#[test]
fn variables_functions_and_members_are_followed_too() {
    check(&[
        (
            "a.py",
            "«n→k» = 0\ndef f():\n    global ‹n→k›\n    ‹n→k› = 1\ndef g():\n    n = 2\n    return n\nprint(‹n→k›)\n",
        ),
        ("a.py", "def f(rows):\n    for i, «r→row» in rows:\n        print(‹r→row›)\n"),
        ("a.py", "def «f→load»(n):\n    return ‹f→load›(n - 1) + o.f()\n‹f→load›(1)\n"),
        ("a.py", "def f(‹n→k›):\n    print(‹n→k›)\n    return «n→k»\n"),
        ("a.py", "def f(«n→k»):\n    print(«n→k»)\n    return ‹n→k›\n"),
        (
            "a.py",
            "class A:\n    def __init__(self, n):\n        self.«n→k» = n\n    def f(self, o):\n        \
             return self.‹n→k› + o.n\nclass B:\n    def f(self):\n        return self.n\n",
        ),
        ("a.js", "class A {\n  «f→g»() {}\n  h() { this.‹f→g›(); o.f(); f(); }\n}\n"),
        ("a.js", "function f() {\n  if (a) { var «n→k» = 1; }\n  return ‹n→k›;\n}\n"),
        (
            "A.java",
            "class A {\n  int «n→k»;\n  int f(int n) { return this.‹n→k› + n; }\n  int g() { return ‹n→k›; }\n}\n",
        ),
    ]);
}

#[test]
fn other_changes_of_a_name_are_no_renames() {
    check(&[
        ("a.py", "def f(a, b):\n    print(a)\n    print(«a→b»)\n    print(a)\n"),
        ("a.py", "def f(«a→b»):\n    b = 1\n    return a + b\n"),
        ("a.py", "def f(a):\n    «a→b» = a + 1\n    return a\n"),
        ("a.py", "def f(«a→b⌫a»):\n    return a\n"),
        ("a.py", "def f(a):\n    # «a→b» is big\n    return a\n"),
        ("a.md", "«The→A» cat sat.\nIt was on The mat, all day long.\n"),
    ]);
}

#[test]
fn a_small_change_is_repeated_on_similar_lines() {
    check(&[
        (
            "a.py",
            "‹print→log.info›(0)\n«print→log.info»(a)\nx = 1\nif x:\n    ‹print→log.info›(b, c)\n",
        ),
        (
            "a.py",
            "get(a«→, timeout=5»)\nput(b)\nget(c, f(d)‹→, timeout=5›)\nget(e, timeout=9)\nget()\n",
        ),
        ("a.js", "«var→const» a = 1;\n‹var→const› b = f(2);\nlet c = 3;\n"),
        ("a.js", "a = «→await »load(1);\nb = ‹→await ›load(2);\nc = await load(3);\nd = 4;\n"),
        ("a.py", "a = get('/«v1→v2»/a')\nb = get('/‹v1→v2›/b')\n"),
        ("a.rs", "struct A {\n    «→pub »a: u8,\n    «→pub »b: u16,\n    ‹→pub ›c: u32,\n}\n"),
        ("a.py", "m.«b→a»(1)\nm.«a→b»(2)\n"),
        ("a.py", "a = «1→2»\nb = 1\n"),
        ("a.py", "get(a«→, timeout=»)\nget(b)\n"),
        ("a.py", "«→print(a)»\nprint(b)\n"),
    ]);
}

#[test]
fn a_rename_comes_whole_and_a_dismissed_one_stays_away() {
    let (sandbox, model) = tab_model("next_edit = 'sweep'", |_| Step::new());
    let mut editor = Editor::ready(&sandbox);
    change(&mut editor, "a.py", &format!("def f(«n→k»):\n{}", "    print(n)\n".repeat(40)));
    assert_eq!(proposal(&mut editor, "a.py").unwrap().as_array().unwrap().len(), 40);
    editor.notify("ibeam/dismissNextEdit", json!({}));
    assert_eq!(proposal(&mut editor, "a.py"), None);
    assert!(model.requests().iter().all(|it| !it.body.to_string().contains("updated/")));

    editor.type_keys("a.py", "2");
    let at = editor.at_cursor("a.py");
    let range = json!({ "start": at["position"], "end": at["position"] });
    let context = json!({ "diagnostics": [], "triggerKind": 2 });
    let params = json!({ "textDocument": at["textDocument"], "range": range, "context": context });
    let action = editor.request("textDocument/codeAction", params)[0].take();
    assert_eq!(action["title"], "Next edit: n → k2 on line 2, and 39 more");
    editor.apply("a.py", &action["edit"]["changes"][editor.uri("a.py")]);
    assert_eq!(editor.text("a.py"), format!("def f(k2):\n{}", "    print(k2)\n".repeat(40)));
    assert_eq!(proposal(&mut editor, "a.py"), None);

    change(&mut editor, "b.py", "def f(«n→k»):\n    return n\n");
    let settings = json!({ "ibeam": { "nextEdit": { "enabled": false } } });
    editor.notify("workspace/didChangeConfiguration", json!({ "settings": settings }));
    assert_eq!(proposal(&mut editor, "b.py"), None);
}

#[test]
fn a_change_that_goes_on_after_it_was_repeated_is_followed_again() {
    let (sandbox, _model) = scripted(vec![]);
    let mut editor = Editor::start(&sandbox);
    for (text, wanted) in [
        ("def f(«n→row»):\n    return n + n\n", "def f(rows):\n    return rows + rows\n"),
        ("«print→log.put»(a)\nprint(b)\n", "log.puts(a)\nlog.puts(b)\n"),
    ] {
        change(&mut editor, "a.py", text);
        let cursor = editor.cursor("a.py");
        assert!(accept(&mut editor, "a.py").is_some());
        editor.move_to("a.py", cursor);
        editor.type_keys("a.py", "s");
        assert_eq!(accept(&mut editor, "a.py").as_deref(), Some(wanted));
    }
}

#[test]
fn any_typing_gives_edits_that_fit_the_document() {
    let (sandbox, _model) = scripted(vec![]);
    let mut editor = Editor::start(&sandbox);
    let (mut random, mut proposals) = (fastrand::Rng::with_seed(3), 0);
    let text =
        "fn f(a: u8, é: u8) {\n  g(a, é);\n  g(é, [a]);\n  let b = g(a, '😀');\n  g(b, a)\n}\n";
    for round in 0..400 {
        let path = ["a.rs", "a.py", "a.js", "a.zig"][round % 4];
        editor.open(path, "code", text);
        for _ in 0..3 {
            let at = random.usize(..=editor.text(path).len());
            editor.move_to(path, editor.text(path).floor_char_boundary(at));
            editor
                .type_keys(path, ["⌫", "⌫z", "q", ", 1", ")", "\n", "é", "⌫⌫⌫"][random.usize(..8)]);
            proposals += usize::from(accept(&mut editor, path).is_some());
        }
    }
    assert!(proposals > 40, "{proposals}");
}
