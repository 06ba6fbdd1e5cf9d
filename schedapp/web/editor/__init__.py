"""The forms that edit definitions. Each lays what was changed over the stored definition, and checks nothing itself."""
