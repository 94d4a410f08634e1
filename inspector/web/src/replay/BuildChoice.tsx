export type Build = "recorded" | "current";

type Props = { value: Build; onChange: (build: Build) => void };

export function BuildChoice({ value, onChange }: Props) {
  return (
    <label>
      Plugins
      <select name="build" value={value} onChange={(e) => onChange(e.currentTarget.value as Build)}>
        <option value="current">As they are now</option>
        <option value="recorded">As the run had them</option>
      </select>
    </label>
  );
}
