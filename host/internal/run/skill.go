package run

import (
	"fmt"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

const skillTool = "load_skill"

// skillLoader describes the tool with which the model loads a skill.
func skillLoader(skills []part[api.Skill]) api.Tool {
	description := "Load the instructions of a skill, before a task that it covers. The skills:"
	var names []string
	for _, s := range skills {
		names, description = append(names, s.name), description+"\n- "+s.name+": "+s.spec.Description
	}
	schema := fmt.Appendf(nil, `{"type":"object","properties":{"name":{"type":"string","enum":%s}},"required":["name"],"additionalProperties":false}`, event.Marshal(names))
	return api.Tool{Name: skillTool, Description: description, InputSchema: schema, ReadOnly: true}
}

func (w *worker) loadSkill(s part[api.Skill]) []api.Content {
	w.stage(event.SkillLoaded, event.Hook{Plugin: s.plugin.Name, Name: s.name})
	return api.Text(fmt.Sprintf("<skill name=%q>\n%s\n</skill>", s.name, s.spec.Instructions))
}
