import type { State } from "../src/agent/chat/view";
import { Icon, visible } from "./parts";

const ICONS = {
  pending: { name: "circle-large", label: "To do" },
  in_progress: { name: "arrow-circle-right", label: "In progress" },
  completed: { name: "pass-filled", label: "Done" },
};

export function Todos({ todos }: Pick<State, "todos">) {
  if (!todos.length) return null;
  const done = todos.filter(({ status }) => status === "completed").length;
  return (
    <details class="tray card" open={done < todos.length}>
      <summary class="row">
        <Icon name="chevron-right" /> To do{" "}
        <span class="dim">
          {done} of {todos.length} done
        </span>
      </summary>
      <ul aria-label="To do">
        {todos.map(({ text, status }) => (
          <li class={`row ${status}`}>
            <Icon {...ICONS[status]} /> {visible(text)}
          </li>
        ))}
      </ul>
    </details>
  );
}
