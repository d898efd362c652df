// Turns Markdown into elements of a fixed few kinds. No HTML is ever parsed, and no attribute is taken from the text.
import markdownIt, { type Token } from "markdown-it";
import { type ComponentChild, Fragment, h } from "preact";
import { withPlaces } from "../src/agent/chat/mentions";
import { CodeBlock } from "./CodeBlock";
import { post } from "./host";
import { Link, PlaceLink, visible } from "./parts";

const parser = markdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const TAGS = /^(p|h[1-6]|ul|ol|li|blockquote|em|strong|s|table|thead|tbody|tr|th|td)$/;

export const Markdown = ({ text }: { text: string }) => <>{elements(parser.parse(visible(text), {}))}</>;

function elements(tokens: Token[]): ComponentChild[] {
  const outer: { opener: Token; siblings: ComponentChild[] }[] = [];
  let children: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting > 0) {
      outer.push({ opener: token, siblings: children });
      children = [];
      continue;
    }
    const closed = token.nesting < 0 ? outer.pop() : undefined;
    const element = closed
      ? container(closed.opener, children)
      : leaf(
          token,
          outer.some(({ opener }) => opener.tag === "a"),
        );
    children = closed?.siblings ?? children;
    children.push(element);
  }
  return children;
}

function container(opener: Token, children: ComponentChild[]): ComponentChild {
  if (opener.tag === "a") return link(String(opener.attrGet("href") ?? ""), children);
  if (opener.hidden || !TAGS.test(opener.tag)) return h(Fragment, null, ...children);
  return h(opener.tag, opener.tag === "ol" ? { start: Number(opener.attrGet("start") ?? 1) } : null, ...children);
}

function leaf({ type, content, info, children }: Token, isInLink: boolean): ComponentChild {
  const text = () => h(Fragment, null, ...(isInLink ? [content] : cited(content)));
  switch (type) {
    case "inline":
      return h(Fragment, null, ...elements(children ?? []));
    case "fence":
    case "code_block":
      return <CodeBlock code={content} language={info.trim().split(/[\s:]/)[0] ?? ""} />;
    case "code_inline":
      return <code>{text()}</code>;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    // Fetching an image would tell its server whatever the model put in the address.
    case "image":
      return `[image: ${content}]`;
    default:
      return text();
  }
}

const cited = (text: string) =>
  withPlaces(text).map((part) =>
    typeof part === "string" ? (
      part
    ) : (
      <PlaceLink path={part.path} line={part.line}>
        {part.text}
      </PlaceLink>
    ),
  );

function link(target: string, children: ComponentChild[]): ComponentChild {
  if (/^https?:\/\//i.test(target))
    return h(Link, { title: target, follow: () => post({ type: "browse", url: target }) }, ...children);
  const [, path, line] =
    /^([^:#?]*[./][^:#?]*)(?:(?::|#L)([1-9]\d{0,7})[-:L\d]*)?$/.exec(parser.normalizeLinkText(target)) ?? [];
  return path ? h(PlaceLink, { path, line: Number(line ?? 1) }, ...children) : h(Fragment, null, ...children);
}
