import { useEffect, useState } from "preact/hooks";
import { type Item, type State, idle } from "../src/agent/chat/view";
import { Changes } from "./Changes";
import { Composer } from "./Composer";
import { Log } from "./Log";
import { QuestionCard } from "./QuestionCard";
import { Todos } from "./Todos";
import { Usage } from "./Usage";
import { post } from "./host";
import { useMessages } from "./useMessages";

export function App() {
  const [shown, setShown] = useState<{ state: State; items: Item[] }>({ state: { ...idle(), changes: [] }, items: [] });
  useMessages((message) => {
    if (message.type !== "update") return;
    setShown((was) => {
      const items = was.items.slice(0, message.length);
      for (const [index, item] of message.items) items[index] = item;
      return { state: message.state, items };
    });
  });
  useEffect(() => post({ type: "ready" }), []);
  const { state, items } = shown;
  return (
    <main>
      <Log items={items} state={state} />
      <div class="dock">
        <Todos todos={state.todos} />
        <Changes files={state.changes} />
        {state.question && <QuestionCard key={state.question.id} question={state.question} />}
        <Composer state={state} items={items} />
        <Usage state={state} />
      </div>
    </main>
  );
}
