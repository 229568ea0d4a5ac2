(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(class name: (_) @name) @type
(module name: (_) @name) @type
(assignment left: (constant) @name) @value
(assignment left: (instance_variable) @name) @assigned

(comment) @comment
(string_content) @string
