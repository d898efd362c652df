import "@vscode/codicons/dist/codicon.css";
import "../styles/base.css";
import "../styles/log.css";
import "../styles/code.css";
import "../styles/runs.css";
import { h, render } from "preact";
import { App } from "./App";

render(h(App, null), document.body);
