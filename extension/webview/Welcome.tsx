import { modifier } from "./host";

const KEYS = [
  ["@", "Name a file"],
  ["/", "Commands and skills"],
  [`${modifier}L`, "Come here with the selection"],
  [`${modifier}I`, "Edit the selection in place"],
  [`${modifier}.`, "Change the mode"],
];

export const Welcome = () => (
  <section class="welcome">
    <h2>What shall we work on?</h2>
    <p>You review each change in the editor, and can go back to any prompt.</p>
    <dl>
      {KEYS.map(([key, does]) => (
        <>
          <dt>
            <kbd>{key}</kbd>
          </dt>
          <dd>{does}</dd>
        </>
      ))}
    </dl>
  </section>
);
