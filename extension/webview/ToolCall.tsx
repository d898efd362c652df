import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ToolItem } from "../src/agent/chat/view";
import { DiffView } from "./DiffView";
import { post } from "./host";
import { Counts, Icon, IconButton, SPINNER, visible } from "./parts";

const ICONS: Record<string, string> = {
  read: "file",
  edit: "edit",
  delete: "trash",
  search: "search",
  execute: "terminal",
  fetch: "globe",
  think: "checklist",
};

function StatusIcon({ tool, status }: ToolItem) {
  if (status === "failed") return <Icon name="error" label="Failed" />;
  if (status === "pending") return <Icon name="clock" label="Waiting" />;
  if (status === "stopped") return <Icon name="circle-slash" label="Stopped" />;
  return status === "completed" ? <Icon name={ICONS[tool] ?? "tools"} /> : <Icon name={SPINNER} label="Running" />;
}

/** Edits and commands are cards. Looking around takes one quiet line, until it is opened. */
export function ToolCall({ item }: { item: ToolItem }) {
  const { tool, title, status, output, diffs } = item;
  const [chosen, choose] = useState<boolean>();
  const hasBody = output !== "" || diffs.length > 0;
  const isCard = diffs.length > 0 || tool === "execute";
  const isOpen = hasBody && (chosen ?? (status === "failed" || (isCard && (status === "completed" || !diffs.length))));
  const place = diffs[0] ?? item.place;
  const sum = (side: "added" | "removed") => diffs.reduce((total, diff) => total + diff[side], 0);

  const printed = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    if (tool === "execute") printed.current?.scrollTo(0, printed.current.scrollHeight);
  }, [output, isOpen]);

  return (
    <div class={isCard ? "tool card" : "tool"}>
      <div class="row">
        <button
          class="heading"
          title={visible(title)}
          aria-expanded={hasBody ? isOpen : undefined}
          disabled={!hasBody}
          onClick={() => choose(!isOpen)}
        >
          <StatusIcon {...item} />
          <span class={tool === "execute" ? "name mono" : "name"}>{visible(title)}</span>
          <Counts added={sum("added")} removed={sum("removed")} />
          {hasBody && <Icon name={isOpen ? "chevron-down" : "chevron-right"} />}
        </button>
        {place && (
          <IconButton
            icon="go-to-file"
            label="Open the file"
            onClick={() => post({ type: "open", path: place.path, line: place.line })}
          />
        )}
      </div>
      {isOpen && diffs.map((diff) => <DiffView diff={diff} isNamed={diffs.length > 1} />)}
      {isOpen && output && (
        <pre class="output" ref={printed}>
          {visible(output.replace(/^\n+/, ""))}
        </pre>
      )}
    </div>
  );
}
