import { useEffect, useMemo, useState } from "preact/hooks";
import type { Question } from "../src/agent/chat/view";
import { DiffView } from "./DiffView";
import { modifier, post } from "./host";
import { Icon, visible } from "./parts";

/** A click or a key that was meant for the question before must not answer this one. */
const SETTLE_MS = 500;
const STEPS: Record<string, number> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

const SHORT_NAMES: Record<string, string> = { allow_always: "Always", reject_always: "Never" };

const buttons = () => [...document.querySelectorAll<HTMLElement>(".question .options button")];

/** Puts the focus on the answer that a question starts at. */
export const focusQuestion = () => document.querySelector<HTMLElement>(".question button.primary")?.focus();

export function QuestionCard({ question }: { question: Question }) {
  const { id, text, detail, options, needsPerson } = question;
  const diffs = useMemo(() => question.diffs, [id]);
  const [isSettled, setSettled] = useState(false);
  const answer = (option: string | undefined) => {
    if (!isSettled || !option) return;
    post({ type: "answer", question: id, option });
    document.querySelector("textarea")?.focus();
  };
  const ofKind = (kind: string) => options.find((option) => option.kind === kind)?.id;
  const lasting = options.filter(({ kind }) => kind.endsWith("_always"));
  const pattern = lasting[0]?.name.replace(/^[^:]*: /, "");
  const usual = ofKind(needsPerson ? "reject_once" : "allow_once");

  useEffect(() => {
    const timer = setTimeout(() => setSettled(true), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  useEffect(() => {
    const onChord = (event: KeyboardEvent) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      event.stopPropagation();
      if (!event.repeat) answer(usual);
    };
    document.addEventListener("keydown", onChord, true);
    return () => document.removeEventListener("keydown", onChord, true);
  }, [isSettled]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") answer(ofKind("reject_once"));
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const all = buttons();
    all.at((all.findIndex((button) => button === event.target) + step) % all.length)?.focus();
  };

  return (
    <section class="question card" role="alertdialog" aria-labelledby="question" aria-describedby="asked">
      <div class="row" id="question">
        <Icon name="shield" /> <strong>{visible(text)}</strong>
      </div>
      <div class="asked" id="asked">
        {detail && <pre class="command">{visible(detail)}</pre>}
        {diffs.map((diff) => (
          <DiffView diff={diff} isNamed />
        ))}
      </div>
      <div class="options" onKeyDown={onKeyDown}>
        {[...options.filter(({ kind }) => kind.endsWith("_once")), ...lasting].map((option) => (
          <button
            class={option.id === usual ? "primary" : "secondary"}
            title={visible(option.name)}
            aria-disabled={!isSettled}
            onClick={() => answer(option.id)}
          >
            {SHORT_NAMES[option.kind] ?? visible(option.name)}
            {option.id === usual && (
              <span class="hint" aria-hidden="true">
                {modifier}Enter
              </span>
            )}
          </button>
        ))}
      </div>
      {pattern && (
        <p class="dim">
          Always and Never cover <span class="mono">{visible(pattern)}</span>
        </p>
      )}
    </section>
  );
}
