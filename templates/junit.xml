{%- let failures = tally.failed + tally.unknown + tally.pending -%}
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="reqprobe" tests="{{ report.requirements.len() }}" failures="{{ failures }}" errors="0" skipped="{{ tally.unlinked }}" time="0">
  <testsuite name="{% if report.target.program.is_empty() %}reqprobe{% else %}{{ report.target.program }}{% endif %}" tests="{{ report.requirements.len() }}" failures="{{ failures }}" errors="0" skipped="{{ tally.unlinked }}" time="0">
    {%- if let Some(build) = report.target.build_id %}
    <properties>
      <property name="build_id" value="{{ build }}"/>
    </properties>
    {%- endif %}
    {%- for requirement in report.requirements %}
    {%- let reason = prose::reason(requirement).unwrap_or_default() %}
    <testcase classname="requirements" name="{{ prose::name(requirement) }}" time="0"
      {%- if let Some(place) = requirement.written %} file="{{ place.file }}" line="{{ place.line }}"{% endif %}>
      {%- if requirement.verdict == Verdict::Unlinked %}
      <skipped message="{{ reason }}"/>
      {%- else if requirement.verdict == Verdict::Passed %}
      <system-out>{{ prose::findings(requirement) }}</system-out>
      {%- else %}
      <failure type="{{ requirement.verdict }}" message="{{ reason }}">{{ prose::findings(requirement) }}</failure>
      {%- endif %}
    </testcase>
    {%- endfor %}
    <system-out>
      {%- for stub in report.stubs %}{{ prose::stub(stub) }}{{ "\n" }}{% endfor %}
      {%- for note in report.notes %}{{ note }}{{ "\n" }}{% endfor -%}
    </system-out>
    <system-err>{{ prose::faults(report).join("\n") }}</system-err>
  </testsuite>
</testsuites>

