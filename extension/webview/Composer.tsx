import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Item, State } from "../src/agent/chat/view";
import { focusQuestion } from "./QuestionCard";
import { Settings, nextMode } from "./Settings";
import { draft, post } from "./host";
import { Icon, IconButton } from "./parts";
import { type Completion, useCompletions } from "./useCompletions";
import { useMessages } from "./useMessages";
import { usePastedImages } from "./usePastedImages";

export function Composer({ state, items }: { state: State; items: Item[] }) {
  const box = useRef<HTMLTextAreaElement>(null);
  // The box holds the text, so that a render can never take back a keystroke.
  const [{ text, caret }, setTyped] = useState({ text: "", caret: 0 });
  const [chosen, choose] = useState(0);
  const [isDismissed, setDismissed] = useState(false);
  const [leftOut, leaveOut] = useState<string>();
  const { start, isStale, ...completions } = useCompletions(text.slice(0, caret), state.commands);
  const offered = isDismissed ? [] : completions.offered;
  const { images, refusal, onPaste, keepOnly } = usePastedImages();
  // A key that is ahead of the list takes the first of the list that is on its way.
  const [isAwaited, setAwaited] = useState(false);
  const withContext = state.context !== leftOut;

  const sync = () => {
    const { value = "", selectionStart = 0 } = box.current ?? {};
    if (value === text && selectionStart === caret) return;
    setTyped({ text: value, caret: selectionStart });
    setDismissed(false);
    setAwaited(false);
    choose(0);
    draft.write(value);
  };
  const write = (value: string, at = value.length) => {
    if (!box.current) return;
    box.current.value = value;
    box.current.setSelectionRange(at, at);
    sync();
  };
  const complete = ({ insert }: Completion) =>
    write(`${text.slice(0, start)}${insert} ${text.slice(caret).trimStart()}`, start + insert.length + 1);
  const send = () => {
    const value = box.current?.value ?? "";
    if (!value.trim()) return;
    post({ type: "send", text: value.trimEnd(), withContext, images });
    write("");
    keepOnly([]);
  };
  /** Up and Down go through this conversation's prompts, while the box holds one of them or nothing. */
  const recall = (step: number) => {
    const prompts = [...new Set(items.flatMap((item) => (item.kind === "prompt" ? [item.text] : []))), ""];
    const isAtEdge = !(step < 0 ? text.slice(0, caret) : text.slice(caret)).includes("\n");
    const next = prompts.includes(text) && isAtEdge ? prompts[prompts.indexOf(text) + step] : undefined;
    if (next !== undefined) write(next);
    return next !== undefined;
  };

  useLayoutEffect(() => write(draft.read()), []);
  useEffect(() => document.getElementById(`completion-${chosen}`)?.scrollIntoView({ block: "nearest" }), [chosen]);
  useEffect(() => {
    if (!isAwaited || isStale) return;
    setAwaited(false);
    if (offered[0]) complete(offered[0]);
  }, [isAwaited, isStale]);
  useMessages((message) => {
    if (message.type !== "compose") return;
    if (message.text) write([message.text, text].filter((part) => part.trim()).join("\n"));
    if (!message.text || document.hasFocus()) box.current?.focus();
  });

  const handle = ({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): boolean => {
    const step = key === "ArrowDown" ? 1 : key === "ArrowUp" ? -1 : 0;
    const completion = offered[chosen];
    const accepts = key === "Enter" || key === "Tab";
    const isWhole = key === "Enter" && completion?.insert === text;
    if (key === "." && (ctrlKey || metaKey)) nextMode(state);
    else if (shiftKey) return false;
    else if (completion && step) choose((chosen + step + offered.length) % offered.length);
    else if ((completion || (isStale && !isDismissed)) && key === "Escape") setDismissed(true);
    else if (isStale && !isDismissed && accepts) setAwaited(true);
    else if (completion && !isWhole && accepts) complete(completion);
    else if (key === "Enter") send();
    else if (key === "Escape" && state.running) post({ type: "stop" });
    else if (step < 0 && state.question && !text) focusQuestion();
    else return step !== 0 && recall(step);
    return true;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || !handle(event)) return;
    event.preventDefault();
    // Or the editor would run its own command for the key as well.
    event.stopPropagation();
  };

  return (
    <div class="composer">
      {offered.length > 0 && (
        <ul
          class="completions"
          id="completions"
          role="listbox"
          aria-label="Completions"
          onMouseDown={(event) => event.preventDefault()}
        >
          {offered.map((completion, index) => (
            <li
              class="row"
              id={`completion-${index}`}
              role="option"
              aria-selected={index === chosen}
              onClick={() => complete(completion)}
            >
              <span>{completion.name}</span> <span class="name dim">{completion.note}</span>
            </li>
          ))}
        </ul>
      )}
      {state.context && (
        <button
          class="chip"
          aria-pressed={withContext}
          title="Whether this goes with your message"
          onClick={() => leaveOut(withContext ? state.context : undefined)}
        >
          <Icon name={withContext ? "file" : "eye-closed"} />
          {state.context}
        </button>
      )}
      {images.map((image, index) => (
        <button
          class="chip"
          aria-label={`Remove image ${index + 1}`}
          onClick={() => keepOnly(images.filter((each) => each !== image))}
        >
          <Icon name="close" />
          Image {index + 1}
        </button>
      ))}
      {refusal && (
        <div class="notice error" role="alert">
          {refusal}
        </div>
      )}
      <textarea
        ref={box}
        rows={2}
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={offered.length ? "completions" : undefined}
        aria-activedescendant={offered.length ? `completion-${chosen}` : undefined}
        placeholder={state.running ? "Steer the agent, or press Esc to stop it" : "Ask, plan or build. @ names a file"}
        onInput={sync}
        onPaste={onPaste}
        onKeyUp={sync}
        onClick={sync}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        <Settings settings={state.settings} />
        <span class="name" />
        {state.running && <IconButton icon="debug-stop" label="Stop" onClick={() => post({ type: "stop" })} />}
        <button class="primary send" title="Send (Enter)" aria-label="Send" disabled={!text.trim()} onClick={send}>
          <Icon name="arrow-up" />
        </button>
      </div>
    </div>
  );
}
