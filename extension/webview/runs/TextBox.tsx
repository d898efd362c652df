import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  placeholder: string;
  initial?: string;
  takesFocus?: boolean;
  onInput: (text: string) => void;
  onSubmit: () => void;
}

/** The box holds the text, so that a render can never take back a keystroke. Ctrl+Enter submits. */
export function TextBox({ label, placeholder, initial = "", takesFocus, onInput, onSubmit }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (box.current) box.current.value = initial;
    if (takesFocus) box.current?.focus();
  }, []);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.isComposing) return;
    event.preventDefault();
    // Or the editor would run its own command for the key as well.
    event.stopPropagation();
    onSubmit();
  };
  return (
    <textarea
      ref={box}
      aria-label={label}
      placeholder={placeholder}
      onInput={({ currentTarget }) => onInput(currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}
