import { useEffect, useState } from "preact/hooks";
import { modifier, post } from "../host";
import { TextBox } from "./TextBox";

/** A click that was meant for the plan before must not approve this one. */
const SETTLE_MS = 1000;

/** It is made anew for each plan. */
export function Decision({ round, isBusy }: { round: number; isBusy: boolean }) {
  const [feedback, setFeedback] = useState("");
  const [isSettled, setSettled] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(true), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  const hasFeedback = feedback.trim() !== "";
  // An approval carries no words, so those in the box would be dropped unread.
  const [canApprove, canRevise] = [isSettled && !isBusy && !hasFeedback, !isBusy && hasFeedback];
  const revise = () => {
    if (canRevise) post({ type: "revise", feedback });
  };
  return (
    <div class="decision">
      <TextBox label="Feedback" placeholder="What should the plan do differently?" onInput={setFeedback} onSubmit={revise} />
      <div class="row">
        <button
          class={hasFeedback ? "secondary" : "primary"}
          aria-disabled={!canApprove}
          onClick={() => canApprove && post({ type: "approve", round })}
        >
          Approve plan {round}
        </button>
        <button class={hasFeedback ? "primary" : "secondary"} aria-disabled={!canRevise} onClick={revise}>
          Revise
          <span class="hint" aria-hidden="true">
            {modifier}Enter
          </span>
        </button>
      </div>
    </div>
  );
}
