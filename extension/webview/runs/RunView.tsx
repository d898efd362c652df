import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { RunState } from "../../src/runs/messages";
import { type Run, STATES, hasEnded, isWorking, startOf, titleOf } from "../../src/runs/run";
import { Markdown } from "../Markdown";
import { post } from "../host";
import { Icon, IconButton, Notice, SPINNER, visible } from "../parts";
import { Decision } from "./Decision";
import { RunLog } from "./RunLog";

export function RunView({ run, remarks, trouble, refusal, isBusy }: RunState) {
  const warning = trouble && <Notice severity="warning" text={trouble} />;
  if (!run) return <main>{warning}</main>;
  const { state, task, plan, round, summary, error } = run;
  const isWaiting = state === "awaiting_approval";
  const notices = new Set([...(hasEnded(run) ? [] : remarks), ...(summary ? [] : run.notices)]);
  const refused = refusal && !hasEnded(run) && <Notice severity="error" text={refusal} />;
  return (
    <main>
      <Heading run={run} />
      {error && <Notice severity="error" text={error} />}
      {warning}
      {[...notices].map((text) => !trouble?.includes(text) && <Notice severity="info" text={text} />)}
      {task.trim() !== titleOf(run) && (
        <Section title="Task" opens={false}>
          <p class="task">{visible(task.trim())}</p>
        </Section>
      )}
      {summary && (
        <Section title="Summary" opens>
          {/* It begins with the task, which the page has as its heading. */}
          <Written name="summary" text={summary} rendered={summary.replace(/^# .*\n/, "")} />
        </Section>
      )}
      {plan && (
        <Section key={`${round} ${String(isWaiting)}`} title={`Plan ${round}`} opens={isWaiting}>
          <Written name="plan" text={plan} rendered={plan} />
          {isWaiting && <Decision round={round} isBusy={isBusy} />}
        </Section>
      )}
      {refused}
      <Section key={`log ${String(isWorking(run))}`} title="Log" opens={isWorking(run)} isLazy>
        <RunLog />
      </Section>
    </main>
  );
}

function Heading({ run }: { run: Run }) {
  const { name, icon, colour } = STATES[run.state];
  const ending = hasEnded(run) ? "remove" : "cancel";
  const attempts = run.attempts > 1 ? [`${run.attempts} attempts`] : [];
  return (
    <header>
      <h1>{titleOf(run)}</h1>
      <div class="row">
        <span class="row" role="status">
          <span class="row" style={{ color: colour && `var(--vscode-${colour.replace(".", "-")})` }}>
            <Icon name={isWorking(run) ? SPINNER : icon} />
          </span>
          {name}
        </span>
        <span class="name dim">{[startOf(run), ...attempts, run.branch ?? run.id].map((detail) => ` · ${detail}`)}</span>
        {run.commit && (
          <button class="primary" onClick={() => post({ type: "act", action: "changes" })}>
            Show changes
          </button>
        )}
        <button class="secondary" onClick={() => post({ type: "act", action: ending })}>
          {ending === "remove" ? "Remove run" : "Cancel run"}
        </button>
      </div>
    </header>
  );
}

interface SectionProps {
  title: string;
  opens: boolean;
  /** Whether its content exists only while it is open. */
  isLazy?: boolean;
  children?: ComponentChildren;
}

function Section({ title, opens, isLazy, children }: SectionProps) {
  const [isOpen, setOpen] = useState(opens);
  return (
    <section aria-label={title}>
      <h2>
        <button class="heading" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name={isOpen ? "chevron-down" : "chevron-right"} />
          {title}
        </button>
      </h2>
      <div hidden={!isOpen}>{(isOpen || !isLazy) && children}</div>
    </section>
  );
}

/** Markdown can hide words, in a link's title for one, so its source is a click away. */
function Written({ name, text, rendered }: { name: string; text: string; rendered: string }) {
  const [isSource, setSource] = useState(false);
  const elements = useMemo(() => <Markdown text={rendered} />, [rendered]);
  return (
    <div class="written">
      <div class="row tools">
        <IconButton
          icon={isSource ? "preview" : "code"}
          label={isSource ? `Format the ${name}` : `Show the ${name}'s source`}
          onClick={() => setSource(!isSource)}
        />
        <IconButton icon="copy" label={`Copy the ${name}`} onClick={() => post({ type: "copy", text })} />
      </div>
      <article class="reply">{isSource ? <pre class="card source">{visible(text)}</pre> : elements}</article>
    </div>
  );
}
