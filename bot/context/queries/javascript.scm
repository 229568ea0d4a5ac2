; Added to script.scm.
(field_definition property: (_) @name) @field
