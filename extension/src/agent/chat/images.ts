// What may be pasted into a message. The page uses this too.
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;
export const MOST_IMAGES = 8;
export const MOST_IMAGE_BYTES = 3_900_000;

export interface Image {
  mimeType: (typeof IMAGE_TYPES)[number];
  /** In base64. */
  data: string;
}
