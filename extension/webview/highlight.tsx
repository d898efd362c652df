import { common, createLowlight } from "lowlight";
import type { ComponentChild } from "preact";

const lowlight = createLowlight(common);
const LONGEST_COLOURED = 20_000;

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function element(node: Node): ComponentChild {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  const { className } = node.properties;
  return <span class={Array.isArray(className) ? className.join(" ") : ""}>{node.children.map(element)}</span>;
}

/** `language` is a name or a file's extension. */
export function highlighted(code: string, language: string): ComponentChild {
  if (code.length > LONGEST_COLOURED || !lowlight.registered(language)) return code;
  return lowlight.highlight(language, code).children.map(element);
}
