/* What Chromium has and Debian's TypeScript does not know yet. */
interface Element {
	checkVisibility(options?: { visibilityProperty?: boolean }): boolean;
}
interface Selection {
	modify(alter: string, direction: string, granularity: string): void;
}
interface String {
	toWellFormed(): string;
}
