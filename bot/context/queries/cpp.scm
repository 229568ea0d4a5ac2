; Added to c.scm.
(alias_declaration name: (_) @name) @type
(class_specifier name: (_) @name body: (_)) @type
