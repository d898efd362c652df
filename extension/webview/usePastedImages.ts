import { useState } from "preact/hooks";
import { IMAGE_TYPES, type Image, MOST_IMAGES, MOST_IMAGE_BYTES } from "../src/agent/chat/images";

const base64 = (file: File) =>
  new Promise<string>((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,/, ""));
    reader.readAsDataURL(file);
  });

/** The images that have been pasted into the message box, and why the last one was not taken, if it wasn't. */
export function usePastedImages() {
  const [images, setImages] = useState<Image[]>([]);
  const [refusal, refuse] = useState("");
  const onPaste = ({ clipboardData }: ClipboardEvent) => {
    const file = clipboardData?.files[0];
    const mimeType = IMAGE_TYPES.find((type) => type === file?.type);
    if (!file || !mimeType) refuse("");
    else if (file.size > MOST_IMAGE_BYTES)
      refuse(`That image is over ${MOST_IMAGE_BYTES / 1e6} MB. Crop or shrink it.`);
    else if (images.length >= MOST_IMAGES) refuse(`A message takes at most ${MOST_IMAGES} images.`);
    else void base64(file).then((data) => setImages((was) => [...was, { mimeType, data }].slice(0, MOST_IMAGES)));
  };
  const keepOnly = (kept: Image[]) => {
    setImages(kept);
    refuse("");
  };
  return { images, refusal, onPaste, keepOnly };
}
