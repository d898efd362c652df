import { useState } from "preact/hooks";
import type { FormState } from "../../src/runs/messages";
import { MOST_ATTEMPTS } from "../../src/runs/run";
import { modifier, post } from "../host";
import { Icon, Notice, SPINNER, visible } from "../parts";
import { TextBox } from "./TextBox";

export function StartForm({ folder, draft, refusal, isBusy }: FormState) {
  const [task, setTask] = useState(draft);
  const [attempts, setAttempts] = useState(1);
  const [needsApproval, setNeedsApproval] = useState(true);
  const canStart = !isBusy && task.trim() !== "";
  const start = () => {
    if (canStart) post({ type: "start", task, attempts, needsApproval });
  };
  const onInput = (text: string) => {
    setTask(text);
    post({ type: "draft", text });
  };
  return (
    <main class="form">
      <header>
        <h1>Start a background run</h1>
        <p class="dim">
          It works on a copy of <strong>{visible(folder)}</strong> as it is saved now, uncommitted work included, and
          gives you a branch.
        </p>
      </header>
      <TextBox
        label="Task"
        placeholder="What should be done, and how will it be known to work?"
        initial={draft}
        takesFocus
        onInput={onInput}
        onSubmit={start}
      />
      <label class="row">
        <input type="checkbox" checked={needsApproval} onChange={() => setNeedsApproval(!needsApproval)} />
        Wait for me to approve the plan
      </label>
      <div class="row">
        <label class="row">
          Attempts
          <select value={attempts} onChange={({ currentTarget }) => setAttempts(Number(currentTarget.value))}>
            {Array.from({ length: MOST_ATTEMPTS }, (_, index) => (
              <option value={index + 1}>{index + 1}</option>
            ))}
          </select>
        </label>
        <span class="dim">Each is checked and reviewed, and you get the best. Each costs its own tokens.</span>
      </div>
      {refusal && <Notice severity="error" text={refusal} />}
      <div class="row">
        <button class="primary" aria-disabled={!canStart} onClick={start}>
          Start
          <span class="hint" aria-hidden="true">
            {modifier}Enter
          </span>
        </button>
        <span class="row dim" role="status">
          {isBusy && (
            <>
              <Icon name={SPINNER} /> Starting
            </>
          )}
        </span>
      </div>
    </main>
  );
}
