import { useMemo, useState } from "preact/hooks";
import type { Item, PromptItem, State } from "../src/agent/chat/view";
import { Markdown } from "./Markdown";
import { ToolCall } from "./ToolCall";
import { Welcome } from "./Welcome";
import { post } from "./host";
import { Icon, IconButton, Notice, SPINNER, visible } from "./parts";
import { useFollowing } from "./useFollowing";

/** Earlier items are drawn only when asked for, so that a long conversation costs no more than a short one. */
const PAGE = 100;

export function Log({ items, state }: { items: Item[]; state: State }) {
  const [pages, setPages] = useState(1);
  const first = Math.max(Math.floor(items.length / PAGE) - pages, 0) * PAGE;
  const { scroller, content, onScroll } = useFollowing(items.findLastIndex(({ kind }) => kind === "prompt"));
  const hasPlan =
    !state.running &&
    items.at(-1)?.kind === "reply" &&
    state.settings.some(({ id, value }) => id === "mode" && value === "plan");
  const activity = state.question ? "Waiting for you" : (state.progress ?? "Working");
  return (
    <div class="scroller" ref={scroller} onScroll={onScroll}>
      <div class="log" ref={content}>
        {!items.length && <Welcome />}
        {first > 0 && (
          <button class="secondary" onClick={() => setPages(pages + 1)}>
            Show earlier messages
          </button>
        )}
        <div class="log" role="log" aria-label="Conversation" aria-busy={state.running}>
          {items.slice(first).map((item, index) => (
            <Entry key={first + index} item={item} />
          ))}
        </div>
        {state.steers.map((text) => (
          <div class="prompt queued" title="The model gets this at its next step">
            <Icon name="clock" label="Queued" /> {text}
          </div>
        ))}
        <div class="status row" role="status">
          {state.running && (
            <>
              <Icon name={state.question ? "question" : SPINNER} /> {activity}
            </>
          )}
        </div>
        {hasPlan && (
          <button
            class="primary"
            onClick={() => post({ type: "send", text: "/agent Carry out the plan.", withContext: false, images: [] })}
          >
            Carry out the plan
          </button>
        )}
        {state.canRedo && !state.running && (
          <button class="secondary" onClick={() => post({ type: "redo" })}>
            <Icon name="redo" /> Redo
          </button>
        )}
      </div>
    </div>
  );
}

function Entry({ item }: { item: Item }) {
  return useMemo(() => {
    switch (item.kind) {
      case "prompt":
        return <Prompt {...item} />;
      case "reply":
        return item.text.trim() ? (
          <article class="reply" aria-label="Reply">
            <Markdown text={item.text} />
          </article>
        ) : null;
      case "tool":
        return <ToolCall item={item} />;
      case "notice":
        return <Notice severity={item.severity} text={item.text} />;
    }
  }, [item]);
}

const Prompt = ({ text, context, checkpoint }: PromptItem) => (
  <article class="prompt" aria-label="Your message">
    {checkpoint && (
      <IconButton
        icon="discard"
        label={`Restore to before prompt ${checkpoint}`}
        onClick={() => post({ type: "restore", checkpoint })}
      />
    )}
    {visible(text)}
    {context.length > 0 && (
      <div class="row">
        {context.map((name) => (
          <span class="chip">
            <Icon name="file" />
            {name}
          </span>
        ))}
      </div>
    )}
  </article>
);
